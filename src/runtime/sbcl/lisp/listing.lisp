;;;; A component's assembly listing, divided among its VOPs.
;;;;
;;;; The division is made after the peephole pass, from notes kept aside, so that the compiler
;;;; makes the code that it would make without opcost.

(in-package "OPCOST-HOOKS")

(defstruct site
  "One VOP in the code. Its items are labels and statements, in order."
  vop
  (index 0)
  header      ; items between the VOP before and this one
  body
  elsewhere   ; its error traps and slow paths
  (start (sb-assem:gen-label))
  (end (sb-assem:gen-label))
  (elsewhere-start (sb-assem:gen-label))
  (bytes 0)
  targets     ; the sites that control can pass to
  leaks       ; whether control can leave for none of those
  open        ; whether control can arrive from a place that is no site
  joins       ; whether another site jumps here
  run)

(defvar *owners* nil
  "The VOP that emitted each label and statement. STMT-VOP names the one that labelled a statement.")

(defun note-owners (emit section &rest things)
  (let ((statement (apply emit section things))
        (vop (and *owners* (boundp 'sb-assem::*current-vop*) sb-assem::*current-vop*)))
    (when vop
      (dolist (thing things)
        (setf (gethash (if (sb-assem:label-p thing) thing statement) *owners*) vop)))
    statement))

(defun mnemonic (item)
  (and (not (sb-assem:label-p item)) (sb-assem:stmt-mnemonic item)))

(defmacro mnemonic-in (item &rest names)
  `(member (mnemonic ,item)
           ',(loop for name in names
                   for symbol = (find-symbol (string name) "SB-X86-64-ASM")
                   when symbol collect symbol)))

(defun instruction-p (item)
  (let ((mnemonic (mnemonic item)))
    (and mnemonic (symbolp mnemonic))))

(defun jump-label (item)
  (and (mnemonic-in item jmp)
       (find-if #'sb-assem:label-p (sb-assem:stmt-operands item))))

(defun conditional-p (jump)
  (rest (sb-assem:stmt-operands jump)))

(defun called-routine (item)
  "The name of the assembly routine that ITEM calls or jumps to."
  (when (mnemonic-in item call jmp)
    (let* ((target (car (last (sb-assem:stmt-operands item))))
           (fixup (if (typep target 'sb-x86-64-asm::ea) (sb-x86-64-asm::ea-disp target) target)))
      (and (sb-c:fixup-p fixup)
           (member (sb-c:fixup-flavor fixup) '(:assembly-routine :assembly-routine*))
           (sb-c:fixup-name fixup)))))

(defun refills-heap-region-p (item)
  (search "ALLOC-TRAMP" (string (called-routine item))))

(defun section-items (section)
  (loop for statement = (sb-assem:stmt-next (sb-assem:section-start section))
          then (sb-assem:stmt-next statement)
        while statement
        append (sb-int:ensure-list (sb-assem:stmt-labels statement))
        when (sb-assem:stmt-mnemonic statement) collect statement))

(defun items-section (items &optional (section (sb-assem::make-section)))
  "Makes ITEMS the contents of SECTION. A list among them is a new instruction."
  (let ((*owners* nil))
    (setf (cdr section) (car section)
          (sb-assem:stmt-next (car section)) nil)
    (dolist (item items section)
      (if (or (listp item) (sb-assem:label-p item))
          (sb-assem:emit section item)
          (let ((mnemonic (mnemonic item)))
            (setf (sb-assem::stmt-vop
                   (sb-assem:emit section (if (functionp mnemonic)
                                              mnemonic
                                              (cons mnemonic (sb-assem:stmt-operands item)))))
                  (sb-assem::stmt-vop item)))))))

(defun component-sites (component places)
  "The sites in the order of their code. PLACES gets each VOP's and block label's place in that order:
2i for the header of site i, and 2i + 1 for its body. A last site with no VOP holds what follows them all."
  (let ((sites (make-array 64 :adjustable t :fill-pointer 0)))
    (loop for block = (sb-c::block-info (sb-c::component-head component)) then (sb-c::ir2-block-next block)
          while block
          do (dolist (label (list (sb-c::ir2-block-%label block) (sb-c::ir2-block-%trampoline-label block)))
               (when label (setf (gethash label places) (* 2 (length sites)))))
             (loop for vop = (sb-c::ir2-block-start-vop block) then (sb-c::vop-next vop)
                   while vop
                   do (setf (gethash vop places) (1+ (* 2 (length sites))))
                      (vector-push-extend (make-site :vop vop :index (length sites)) sites)))
    (vector-push-extend (make-site :index (length sites)) sites)
    (coerce sites 'simple-vector)))

(defun site-name (site)
  (symbol-name (sb-c::vop-info-name (sb-c::vop-info (site-vop site)))))

(defun move-to-header (site length)
  (setf (site-header site) (append (site-header site) (subseq (site-body site) 0 length))
        (site-body site) (nthcdr length (site-body site))))

(defun open-entry (site)
  "Control arrives inside a function's or a non-local exit's entry VOP. Makes that place its start."
  (let* ((name (site-name site))
         (body (site-body site))
         (length (cond ((string= name "XEP-ALLOCATE-FRAME")
                        (1+ (position-if (lambda (item) (mnemonic-in item .skip)) body)))
                       ((or (eql 0 (search "NLX-ENTRY" name)) (eql 0 (search "UWP-ENTRY" name)))
                        (or (position-if #'instruction-p body) (length body))))))
    (when length
      (move-to-header site length)
      (setf (site-open site) t))))

(defun divide-listing (component code elsewhere)
  "The sites of COMPONENT, holding the items CODE and ELSEWHERE."
  (let* ((places (make-hash-table :test 'eq))
         (sites (component-sites component places)))
    (flet ((place (item)
             (or (gethash item places) (gethash (gethash item *owners*) places))))
      ;; Backwards, as alignment and trampolines belong to the block that follows them.
      (loop with place = (* 2 (1- (length sites)))
            for item in (reverse code)
            do (setf place (min place (or (place item) place)))
               (multiple-value-bind (index in-body) (floor place 2)
                 (if (zerop in-body)
                     (push item (site-header (aref sites index)))
                     (push item (site-body (aref sites index))))))
      (dolist (item (reverse elsewhere))
        (let ((place (place item)))
          (when place (push item (site-elsewhere (aref sites (floor place 2)))))))
      (loop for site across sites
            for first = (first (site-body site))
            while (site-vop site)
            ;; Jump threading makes labels of its own. One that precedes a VOP's code is a way into that VOP.
            do (when (and (sb-assem:label-p first) (not (place first)))
                 (move-to-header site 1))
               (open-entry site)))
    sites))

(defun measure-sites (sites data elsewhere segment)
  "Assembles the code once without probes, which would widen jumps, to learn each VOP's own size."
  (let ((scratch (copy-structure segment))
        (code (loop for site across sites
                    append (site-header site)
                    collect (site-start site)
                    append (site-body site)
                    collect (site-end site))))
    (unwind-protect
         (let ((sb-c::*compiler-trace-output* nil))
           ;; A function in the listing runs for its effect, which must happen only once.
           (sb-assem::%assemble scratch (items-section (remove-if #'functionp (append data code elsewhere)
                                                                  :key #'mnemonic)))
           (loop for site across sites
                 do (setf (site-bytes site) (- (sb-assem:label-position (site-end site))
                                               (sb-assem:label-position (site-start site))))))
      (dolist (label (list* (sb-assem::segment-origin segment) (append data code elsewhere)))
        (when (sb-assem:label-p label)
          (setf (sb-assem::annotation-posn label) nil
                (sb-assem::annotation-index label) 0))))))
