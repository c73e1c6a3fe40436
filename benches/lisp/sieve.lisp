;;;; Tight fixnum loops, where one more instruction costs the most.

(defun count-primes (limit)
  (declare (type (integer 2 1000000) limit) (optimize speed))
  (let ((composite (make-array (1+ limit) :element-type '(unsigned-byte 8) :initial-element 0)))
    (loop for n from 2 to limit
          when (zerop (aref composite n))
            do (loop for multiple from (* n n) to limit by n
                     do (setf (aref composite multiple) 1))
            and count t)))

(format t "~D~%" (loop repeat 1500 sum (count-primes 200000)))
